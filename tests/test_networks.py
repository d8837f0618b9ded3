"""The ensemble and the steps of an update, against plain layers and sums by hand."""

import pytest
import torch
from torch import nn

from pipeline.common.errors import InputError
from pipeline.nets.encoder import Encoder, EncoderDesign
from pipeline.nets.mlp import Architecture, Ensemble, mlp
from pipeline.nets.models import Actor, Critics
from pipeline.nets.optim import SoftUpdate, adamw, group_lasso, minimise


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_each_member_of_an_ensemble_is_an_mlp():
    ensemble, inputs = Ensemble(3, 5, 2, Architecture(8, depth=3, activation="silu")), torch.randn(7, 5)
    for bias in ensemble.biases:
        nn.init.normal_(bias)
    for member in range(3):
        plain = mlp([5, 8, 8, 8, 2], "silu", layer_norm=True)
        for linear, weight, bias in zip(plain[::3], ensemble.weights, ensemble.biases, strict=True):
            linear.load_state_dict({"weight": weight[member], "bias": bias[member, 0]})
        assert torch.allclose(ensemble(inputs)[member], plain(inputs), atol=1e-5)
    assert torch.allclose(ensemble(inputs, members=1), ensemble(inputs)[:1], atol=1e-6)


def test_second_derivatives_pass_through_the_networks():
    inputs = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    shape = Architecture(6, activation="tanh")
    for net in (shape.module(4, 1), Ensemble(2, 4, 1, shape)):
        assert torch.autograd.gradgradcheck(net.double(), inputs)


def test_an_actors_step_leaves_the_critics_without_gradients():
    actor, critics = Actor(Encoder(2), Architecture(8), 1), Critics(4, 1, Architecture(8), 2)
    features, before = torch.randn(5, 4), actor.net[0].weight.detach().clone()
    minimise(adamw(actor.parameters(), 0.1), -critics.first(features, actor.head(features)).mean(), 0.5)
    assert all(weight.grad is None for weight in critics.parameters())
    assert (actor.net[0].weight - before).abs().max().item() == pytest.approx(0.05, rel=1e-3)  # Adam's first.


def test_the_group_lasso_and_the_soft_update_by_hand():
    source, target = nn.Linear(3, 2, bias=False), nn.Linear(3, 2, bias=False)
    source.weight.data, target.weight.data = torch.tensor([[3.0, 0, 5], [4, 0, 12]]), torch.ones(2, 3)
    lasso = group_lasso(source, 0.5)
    lasso.backward()
    assert lasso.item() == pytest.approx(9) and source.weight.grad[:, 1].tolist() == [0, 0]
    SoftUpdate(target, source, 0.25)()
    assert target.weight[0].tolist() == [1.5, 0.75, 2]


def test_a_users_actor_sees_the_frames_in_order():
    class Recorder(nn.Linear):
        def forward(self, frames):
            self.seen = frames
            return super().forward(frames[:, -1])

    encoder = Encoder(1, EncoderDesign(history=3, sequence=True))
    actor, episode = (
        Actor(encoder, Architecture(8, network=Recorder), 1),
        torch.tensor([[1.0], [2], [3], [4]]),
    )
    actor.head(encoder.along(episode.numpy()))
    order = torch.tensor([[0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]])
    assert torch.equal(actor.net.module.seen, encoder.present()(episode)[order])


def test_a_network_of_the_wrong_shape_is_named():
    with pytest.raises(
        InputError, match=r"Linear\(2, 1\) must .* \(2, 3, 2\) to \(2, 1\): it gives \(2, 3, 1\)"
    ):
        Architecture(8, network=nn.Linear).module(6, 1, frames=3)
