// RELEASE.vmfb is this, compiled by that release with --iree-hal-target-backends=vmvx.
func.func @scale(%x: !torch.vtensor<[?,4],f32>, %unused: !torch.vtensor<[2],si64>,
                 %by: !torch.vtensor<[],f32>) -> !torch.vtensor<[?,4],f32> {
  %r = torch.aten.mul.Tensor %x, %by : !torch.vtensor<[?,4],f32>, !torch.vtensor<[],f32> -> !torch.vtensor<[?,4],f32>
  return %r : !torch.vtensor<[?,4],f32>
}
