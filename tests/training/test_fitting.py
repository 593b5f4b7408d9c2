import pytest

torch = pytest.importorskip("torch")

from training.fitting import DEVICE, Muon, fit  # noqa: E402


class StoppedError(Exception):
    pass


def train(checkpoint, stop_at=None, *, seed=0, resume=False):
    torch.manual_seed(seed)
    layers = torch.nn.Linear(6, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout(0.2)
    net, calls = torch.nn.Sequential(*layers, torch.nn.Linear(4, 1)).to(DEVICE), []

    def batch_loss():
        calls.append(None)
        if len(calls) == stop_at:
            raise StoppedError
        x = torch.randn(16, 6, device=DEVICE)
        return (net(x) - x[:, :1]).square().mean()

    fit(net, batch_loss, checkpoint, 30, resume=resume, report_every=10)
    return net.state_dict(), len(calls)


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tmp_path):
    whole, _ = train(tmp_path / "whole.pt")
    with pytest.raises(StoppedError):
        train(tmp_path / "broken.pt", stop_at=15)
    resumed, steps = train(tmp_path / "broken.pt", seed=1, resume=True)
    assert steps == 20
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_muon_steps_along_each_gradient_made_orthogonal():
    torch.manual_seed(0)
    shapes = (4, 3, 3, 3), (4, 3, 3, 3), (5, 20)
    weights = [torch.zeros(shape) for shape in shapes]
    weights[1] = weights[1].to(memory_format=torch.channels_last)
    for weight, scale in zip(weights, (1, 1000, 0.01), strict=True):
        weight.grad = scale * torch.randn_like(weight)
    Muon(weights, lr=1.0, decay=0.0).step()
    for weight in weights:
        left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
        along = -left.T @ weight.flatten(1) @ right.T
        torch.testing.assert_close(along, along.diag().diag(), rtol=0, atol=1e-3)
        assert 0.6 < along.diag().min() <= along.diag().max() < 1.3
