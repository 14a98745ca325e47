func.func @main(%x: tensor<4096xf32>, %out: !hal.buffer {iree.abi.output = 0 : index}) -> tensor<4096xf32> {
  %a = math.exp %x : tensor<4096xf32>
  return %a : tensor<4096xf32>
}
func.func @update(%x: tensor<4096xf32>, %y: tensor<1024xf32>) -> tensor<4096xf32> {
  %a = tensor.insert_slice %y into %x[16] [1024] [1] : tensor<1024xf32> into tensor<4096xf32>
  return %a : tensor<4096xf32>
}
func.func @same(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  return %x : tensor<4096xf32>
}
