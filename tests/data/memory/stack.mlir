// The sort keeps a row of 24,000 bytes on its stack. The other kernels have small frames.
!keys = tensor<4x6000xf32>
!order = tensor<4x6000xi32>

func.func @order(%keys: !keys, %positions: !order) -> !order {
  %no_keys = tensor.empty() : !keys
  %no_order = tensor.empty() : !order
  %sorted:2 = iree_linalg_ext.sort dimension(1) ins(%keys, %positions : !keys, !order)
      outs(%no_keys, %no_order : !keys, !order) {
  ^bb0(%left: f32, %right: f32, %i: i32, %j: i32):
    %less = arith.cmpf olt, %left, %right : f32
    iree_linalg_ext.yield %less : i1
  } -> !keys, !order
  return %sorted#1 : !order
}

func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
