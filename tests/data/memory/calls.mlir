util.func private @square(%x: tensor<64x64xf32>) -> tensor<64x64xf32> attributes {inlining_policy = #util.inline.never} {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<64x64xf32>
  %f = linalg.fill ins(%zero : f32) outs(%e : tensor<64x64xf32>) -> tensor<64x64xf32>
  %a = linalg.matmul ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  %b = linalg.matmul ins(%a, %a : tensor<64x64xf32>, tensor<64x64xf32>) outs(%f : tensor<64x64xf32>) -> tensor<64x64xf32>
  util.return %b : tensor<64x64xf32>
}
util.func public @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %a = util.call @square(%x) : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %b = util.call @square(%a) : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %c = util.call @square(%b) : (tensor<64x64xf32>) -> tensor<64x64xf32>
  util.return %c : tensor<64x64xf32>
}
util.func public @small(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %a = math.exp %x : tensor<1000xf32>
  util.return %a : tensor<1000xf32>
}
