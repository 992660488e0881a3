import torch

from siamfda_train.muon import Float32Muon


def test_muon_in_float32_steps_as_torchs_own_does():
    def trained(kind):
        generator = torch.Generator().manual_seed(0)
        weights = [torch.zeros(24, 40), torch.zeros(40, 16)]
        optimizer = kind(weights, lr=0.01, ns_steps=4, adjust_lr_fn="match_rms_adamw")
        for _ in range(3):
            for weight in weights:
                weight.grad = torch.randn(weight.shape, generator=generator)
            optimizer.step()
        return torch.cat([weight.flatten() for weight in weights])

    ours, theirs = trained(Float32Muon), trained(torch.optim.Muon)
    assert (ours - theirs).norm() < 0.05 * theirs.norm()
