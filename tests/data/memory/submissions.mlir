// The host reads a value between the two halves, so each is a submission of its own.
func.func @main(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %a = math.exp %x : tensor<4096xf32>
  %ra = flow.tensor.reshape %a : tensor<4096xf32> -> tensor<64x64xf32>
  %e = tensor.empty() : tensor<64x64xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<64x64xf32>) -> tensor<64x64xf32>
  %b = linalg.matmul ins(%ra, %ra : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  %v = tensor.extract %b[%c3, %c3] : tensor<64x64xf32>
  %w = math.absf %v : f32
  %s = flow.tensor.splat %w : tensor<64x64xf32>
  %c = linalg.matmul ins(%b, %s : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  %d = linalg.matmul ins(%c, %c : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  %r = flow.tensor.reshape %d : tensor<64x64xf32> -> tensor<4096xf32>
  return %r : tensor<4096xf32>
}
