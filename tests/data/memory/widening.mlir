// The outputs of lines 8 and 9 are live together, and are the largest.
!narrow = tensor<?x16xf32>
!wide = tensor<?x256xf32>
func.func @main(%x: !narrow, %up: tensor<16x256xf32>, %mix: tensor<256x256xf32>, %down: tensor<256x16xf32>) -> !narrow {
  %c0 = arith.constant 0 : index  %zero = arith.constant 0.0 : f32  %rows = tensor.dim %x, %c0 : !narrow
  %e0 = tensor.empty(%rows) : !wide  %wide = linalg.fill ins(%zero : f32) outs(%e0 : !wide) -> !wide
  %e1 = tensor.empty(%rows) : !narrow  %narrow = linalg.fill ins(%zero : f32) outs(%e1 : !narrow) -> !narrow
  %0 = linalg.matmul ins(%x, %up : !narrow, tensor<16x256xf32>) outs(%wide : !wide) -> !wide
  %1 = linalg.matmul ins(%0, %mix : !wide, tensor<256x256xf32>) outs(%wide : !wide) -> !wide
  %2 = linalg.matmul ins(%1, %down : !wide, tensor<256x16xf32>) outs(%narrow : !narrow) -> !narrow
  return %2 : !narrow
}
