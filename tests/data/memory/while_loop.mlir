// The number of turns depends on the data: with ones, there are several.
func.func @main(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %c0 = arith.constant 0 : index
  %limit = arith.constant 100.0 : f32
  %r = scf.while (%h = %x) : (tensor<4096xf32>) -> tensor<4096xf32> {
    %v = tensor.extract %h[%c0] : tensor<4096xf32>
    %more = arith.cmpf olt, %v, %limit : f32
    scf.condition(%more) %h : tensor<4096xf32>
  } do {
  ^bb0(%g: tensor<4096xf32>):
    %n = arith.addf %g, %g : tensor<4096xf32>
    scf.yield %n : tensor<4096xf32>
  }
  return %r : tensor<4096xf32>
}
