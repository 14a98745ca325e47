util.global private @a = #stream.parameter.named<"encoder"::"w"> : tensor<64xf32>
util.global private @b = #stream.parameter.named<"decoder"::"w"> : tensor<32xf32>
util.global private @again = #stream.parameter.named<"encoder"::"w"> : tensor<16xf32>
util.global private @plain = #stream.parameter.named<"bias"> : tensor<8xf32>
util.global private @low = #stream.parameter.named<"decoder"::"table"> : tensor<16xf32>
util.global private @high = #stream.parameter.named<"decoder"::"table", {offset = 128 : i64}> : tensor<16xf32>
util.global private mutable @state = #stream.parameter.named<"decoder"::"state"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> (tensor<64xf32>, tensor<32xf32>, tensor<16xf32>, tensor<8xf32>, tensor<16xf32>, tensor<16xf32>, tensor<4xf32>) {
  %a = util.global.load @a : tensor<64xf32>
  %b = util.global.load @b : tensor<32xf32>
  %c = util.global.load @again : tensor<16xf32>
  %d = util.global.load @plain : tensor<8xf32>
  %e = util.global.load @low : tensor<16xf32>
  %f = util.global.load @high : tensor<16xf32>
  %g = util.global.load @state : tensor<4xf32>
  util.global.store %x, @state : tensor<4xf32>
  return %a, %b, %c, %d, %e, %f, %g : tensor<64xf32>, tensor<32xf32>, tensor<16xf32>, tensor<8xf32>, tensor<16xf32>, tensor<16xf32>, tensor<4xf32>
}
