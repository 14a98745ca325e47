func.func @main(%x: tensor<64x64xf32>, %which: i32) -> tensor<64x64xf32> {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %heavy = arith.cmpi ne, %which, %c0 : i32
  %e = tensor.empty() : tensor<64x64xf32>
  %r = scf.if %heavy -> tensor<64x64xf32> {
    %f = linalg.fill ins(%zero : f32) outs(%e : tensor<64x64xf32>) -> tensor<64x64xf32>
    %a = linalg.matmul ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
    %b = linalg.matmul ins(%a, %a : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
    scf.yield %b : tensor<64x64xf32>
  } else {
    %c = math.exp %x : tensor<64x64xf32>
    scf.yield %c : tensor<64x64xf32>
  }
  return %r : tensor<64x64xf32>
}
