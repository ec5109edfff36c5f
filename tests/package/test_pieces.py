"""The Hessian product, conjugate gradients and the guard, in a plain PyTorch loop."""

import copy
import inspect
import tracemalloc

import keel
import pytest
import torch

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=DEVICES)
def problem(request):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(3, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2)]
    model = torch.nn.Sequential(*layers).double().to(request.param)
    rows = torch.randn(40, 3, dtype=torch.float64, device=request.param)
    return model, lambda: model(rows).square().mean(), request.param


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def test_the_product_is_torchs_double_backward_and_cg_solves_with_it(problem):
    model, loss, device = problem
    parameters = list(model.parameters())
    gradient = flat(torch.autograd.grad(loss(), parameters, create_graph=True))
    rows = [flat(torch.autograd.grad(one, parameters, retain_graph=True)) for one in gradient]
    dense, unit = torch.stack(rows), torch.eye(len(rows), dtype=torch.float64, device=device)
    with keel.HessianVectorProduct(loss, parameters) as hessian:
        torch.testing.assert_close(torch.stack([*map(hessian, unit)]), dense, rtol=0, atol=1e-14)
        summary = keel.conjugate_gradients(
            hessian, gradient, damping=5, tolerance=1e-13, iterations=50
        )
    torch.testing.assert_close(summary.solution, torch.linalg.solve(dense + 5 * unit, gradient))
    assert all(parameter.grad is None for parameter in parameters)


def test_the_graph_is_freed_on_exit_even_after_an_exception(problem):
    model, loss, device = problem
    guard = keel.MemoryGuard(device, check="off")
    with keel.HessianVectorProduct(loss, model.parameters()):
        pass  # On CUDA, this makes cuBLAS's workspaces.
    before = guard.end_epoch()["memory_allocated"]
    with pytest.raises(KeyError), keel.HessianVectorProduct(loss, model.parameters()) as hessian:
        assert guard.end_epoch()["memory_allocated"] > before
        raise KeyError
    assert guard.end_epoch()["memory_allocated"] == before
    with pytest.raises(keel.Error, match="after its release"):
        hessian(torch.zeros(32))


@pytest.mark.parametrize("keep", [copy.deepcopy, lambda state: state])
def test_a_kept_state_dict_is_stopped_in_epoch_3_with_its_line(problem, keep):
    model, loss, device = problem
    optimizer = torch.optim.Adam(model.parameters())
    guard = keel.MemoryGuard(device)
    history = []
    with pytest.raises(keel.MemoryGrew) as caught:
        for _ in range(10):
            optimizer.zero_grad()
            latest = loss()
            latest.backward()
            optimizer.step()
            history.append(keep(model.state_dict()))
            line = inspect.currentframe().f_lineno - 1
            guard.end_epoch()
    assert caught.value.epoch == 3
    assert str(caught.value).splitlines()[1:] == [
        f"  {__file__}:{line} made 4 that are still alive"
    ]
    assert not tracemalloc.is_tracing()


def test_the_pytest_helper_passes_a_clean_step_and_names_a_late_leak(problem):
    model, loss, device = problem
    kept = []

    def step():
        model.zero_grad()
        loss().backward()
        kept.append(torch.ones(1, device=device) if len(kept) == 20 else None)

    keel.testing.assert_constant_memory(step, device)
    with pytest.raises(AssertionError, match=r"(?s)grew in epoch 6.*test_pieces.py:\d+ made 1"):
        keel.testing.assert_constant_memory(step, device)


def test_a_running_average_of_a_loss_shows_in_the_heap():
    weight = torch.ones(1, requires_grad=True)
    guard = keel.MemoryGuard(check="off", heap="assert", trace=False)
    average = torch.zeros(())
    with pytest.raises(keel.MemoryGrew, match="the heap grew .* lacks .detach"):
        for _ in range(15):
            for _ in range(2000):
                average = average + weight.sum()
            guard.end_epoch()
