"""A user's module is the whole policy."""

from copy import deepcopy

import gymnasium
import keel
import numpy as np
import pytest
import torch
from gymnasium import spaces
from safetensors.numpy import load_file
from torch import nn
from toys import SMALL, Counter, Fixed, Pixels, network


def newest(run):
    return sorted(run.glob("checkpoints/epoch-*"))[-1]


def test_a_convolutional_policy_learns_from_pixels():
    layers = [
        (keel.Normalize, (1, 12, 12)),
        (nn.Conv2d, 1, 4, 3),
        (nn.ReLU,),
        (nn.MaxPool2d, 2),
        (nn.Flatten,),
    ]
    policy, critic = (network(*layers, (nn.Linear, 100, outputs)) for outputs in (4, 1))
    options = SMALL | {"total_steps": 256 * 30, "algo.max_kl": 0.03}
    run = keel.train("trpo", Pixels, options, policy=policy, value_function=critic)
    stored = load_file(newest(run))
    np.testing.assert_array_equal(policy[1].weight.detach(), stored["policy/module/1/weight"])
    np.testing.assert_array_equal(critic[5].bias.detach(), stored["value_function/module/5/bias"])
    act = keel.load(run, policy=network(*layers, (nn.Linear, 100, 4)))
    env = Pixels()
    assert np.mean([env.step(act(env.reset(seed=seed)[0]))[1] for seed in range(200)]) > 0.9
    with pytest.raises(keel.InputError, match="pass it as policy="):
        keel.load(run)


def test_dropout_and_batch_norm_are_refused():
    for layer in [(torch.nn.Dropout,), (torch.nn.BatchNorm1d, 1)]:
        with pytest.raises(keel.InputError, match=r"policy\.1 is .* KL divergence"):
            keel.Trainer("trpo", Counter, policy=network((torch.nn.Linear, 1, 1), layer))


def test_a_shared_layer_is_refused():
    layer = torch.nn.Linear(1, 1)
    with pytest.raises(keel.InputError, match="share a layer"):
        keel.Trainer("trpo", Counter, policy=layer, value_function=torch.nn.Sequential(layer))


@pytest.mark.parametrize("first", [nn.Identity(), keel.Normalize(1)])
def test_a_trained_module_acts_by_itself_as_it_does_in_keel(first):
    seen, taken = spaces.Box(100, 104, (1,)), spaces.Box(-50, 350, (1,))
    policy = nn.Sequential(first, network((nn.Linear, 1, 1)), keel.ToRange(taken))
    run = keel.train("trpo", lambda: Fixed(seen, taken, 90), SMALL, policy=policy, quiet=True)
    observations = torch.linspace(100, 104, 5)[:, None]
    loaded = keel.load(run, policy=deepcopy(policy))(observations.numpy())
    np.testing.assert_allclose(
        loaded, policy(observations).detach().clamp(-50, 350), rtol=1e-5, atol=1e-4
    )
    assert load_file(newest(run))["sampler/critic_normalizer/mean"] == pytest.approx([102], abs=0.2)


def test_normalize_holds_the_statistics_of_all_that_was_learned_from_and_resumes():
    def trained(steps, **arguments):
        policy = network((keel.Normalize, 1), (nn.Linear, 1, 1))
        options = SMALL | {"total_steps": steps, "env.kwargs": {"length": 4}}
        keel.train("trpo", Counter, options, policy=policy, out="run", **arguments)
        return [float(buffer) for buffer in policy[0].buffers()]

    assert trained(512) == pytest.approx([512, 1.5, 1.25])
    with pytest.warns(RuntimeWarning, match="episodes start again"):
        assert trained(768, resume=True) == pytest.approx([768, 1.5, 1.25])


def test_a_frozen_encoder_may_be_shared_and_hold_anything():
    encoder = network((nn.Linear, 4, 8), (nn.BatchNorm1d, 8), (nn.Dropout,))
    encoder(torch.randn(64, 4))
    for dtype in (torch.bool, torch.half, torch.bfloat16, torch.int8):
        encoder.register_buffer(f"of_{str(dtype)[6:]}", torch.ones(3, dtype=dtype))
    encoder.register_buffer("empty", torch.ones(0))
    encoder.requires_grad_(False).eval()
    policy, critic = (nn.Sequential(encoder, nn.Linear(8, outputs)) for outputs in (2, 1))
    before = deepcopy(policy.state_dict())
    run = keel.train(
        "ppo", lambda: gymnasium.make("CartPole-v1"), SMALL, policy=policy, value_function=critic
    )
    changed = {name for name, value in policy.state_dict().items() if not value.equal(before[name])}
    assert changed == {"1.weight", "1.bias"}
    assert (
        keel.load(run, policy=policy)([1, 2, 3, 4])
        == policy(torch.tensor([[1.0, 2, 3, 4]])).argmax()
    )


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind
        self.layer = nn.GRUCell(1, 1) if kind == "cell" else nn.GRU(1, 1)
        self.state = None
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, inputs):
        if self.kind == "cell":
            self.state = self.layer(inputs, self.state)
            return self.state
        if self.kind == "counter":
            self.calls = self.calls + 1
        return self.layer(inputs)[0]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (Recurrent("rows"), "runs across the batch"),
        (Recurrent("cell"), "state that lasts between calls"),
        (Recurrent("counter"), "changes calls in its forward pass"),
        (
            nn.Sequential(
                nn.Linear(1, 4), nn.utils.parametrizations.spectral_norm(nn.Linear(4, 1))
            ),
            "changes .*_v in its forward",
        ),
    ],
)
def test_a_module_with_state_is_refused(policy, cause):
    with pytest.raises(keel.InputError, match=cause):
        keel.Trainer("trpo", Counter, policy=policy)


def test_a_clone_behind_normalize_keeps_what_it_learned():
    seen, taken = spaces.Box(100, 104, (1,)), spaces.Box(-9, 9, (1,))
    policy = network((keel.Normalize, 1), (nn.Linear, 1, 1))
    observations = torch.linspace(100, 104, 64)[:, None]
    descent = torch.optim.SGD(policy.parameters(), 0.1)
    for _ in range(100):
        descent.zero_grad()
        (policy(observations) - (observations - 102)).square().mean().backward()
        descent.step()
    options = SMALL | {"algo.max_kl": 1e-8}
    list(keel.Trainer("trpo", lambda: Fixed(seen, taken, 0), options, policy=policy))
    torch.testing.assert_close(policy(observations), observations - 102, atol=0.05, rtol=0)


def test_weights_that_keel_would_overwrite_are_not_lost_silently():
    policy = nn.Linear(1, 1)
    trainer = keel.Trainer("trpo", Counter, SMALL, policy=policy)
    policy.bias.data += 1
    with pytest.raises(keel.InputError, match="changed outside Keel"):
        list(trainer)


def test_a_new_module_reaches_a_wide_range_through_to_range_and_is_told_so():
    space = spaces.Box(0, 5000, (1,))

    def trainer(*last):
        policy = network((nn.Linear, 1, 1), *last)
        task = lambda: Fixed(spaces.Box(0, 0, (1,)), space, 4000)  # noqa: E731
        return keel.Trainer("trpo", task, SMALL | {"total_steps": 10_000}, policy=policy)

    *_, last = trainer((keel.ToRange, space))
    assert last["eval_return"] > -250
    with pytest.warns(RuntimeWarning, match="range is 5000 wide.*keel.ToRange"):
        trainer()
