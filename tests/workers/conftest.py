import pytest
import torch

from antrum_workers.inference import predictor
from workers import toys


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """These networks are too small to gain by more, and threads that wait for each other crawl on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, toys.needs_gpu])])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="module", params=[2, 3], ids=["2D", "3D"])
def trained(request, tmp_path_factory):
    return toys.fitted(tmp_path_factory.mktemp("scans"), request.param, 150, mirror=(0, 2, 1, 3))


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr(predictor, "mixed_precision", lambda device: torch.autocast(device.type, enabled=False))
