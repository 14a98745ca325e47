func.func @main(%x: tensor<4xf32>, %y: tensor<100xf32>) -> (tensor<4xf32>, tensor<100xf32>, tensor<3xi32>) {
  %k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %s = arith.constant dense<2.0> : tensor<100xf32>
  %t = arith.constant dense<[7, 8, 9]> : tensor<3xi32>
  %a = arith.mulf %x, %k : tensor<4xf32>
  %b = arith.mulf %y, %s : tensor<100xf32>
  return %a, %b, %t : tensor<4xf32>, tensor<100xf32>, tensor<3xi32>
}
