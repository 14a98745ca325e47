util.func public @main(%k: !util.buffer) -> tensor<4xf32> {
  %c0 = arith.constant 0 : i64
  %s = util.buffer.constant : !util.buffer = "model"
  %t = flow.parameter.load %s::%k[%c0] : tensor<4xf32>
  util.return %t : tensor<4xf32>
}
