util.func public @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : i64
  %s = util.buffer.constant : !util.buffer = "model"
  %k = util.buffer.constant : !util.buffer = "in"
  %o = util.buffer.constant : !util.buffer = "out"
  %t = flow.parameter.load %s::%k[%c0] : tensor<4xf32>
  %w = flow.parameter.write %x -> %s::%o[%c0] : tensor<4xf32>
  %r = arith.addf %t, %w : tensor<4xf32>
  util.return %r : tensor<4xf32>
}
