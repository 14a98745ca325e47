// With data tiling, `both` is packed for a product and is also added as it is.
!matrix = tensor<256x256xf32>
util.global private @both = #stream.parameter.named<"model"::"both"> : !matrix
util.global private @packed = #stream.parameter.named<"model"::"packed"> : !matrix

func.func @main(%x: !matrix, %zero: !matrix) -> !matrix {
  %both = util.global.load @both : !matrix
  %packed = util.global.load @packed : !matrix
  %0 = linalg.matmul ins(%x, %both : !matrix, !matrix) outs(%zero : !matrix) -> !matrix
  %1 = linalg.matmul ins(%0, %packed : !matrix, !matrix) outs(%zero : !matrix) -> !matrix
  %2 = arith.addf %1, %both : !matrix
  return %2 : !matrix
}
