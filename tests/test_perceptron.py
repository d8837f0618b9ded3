"""The written-out passes and the optimiser, against torch's own layers, autograd and AdamW."""

import copy

import pytest
import torch
from torch.nn import functional

from pipeline.nets.optimiser import Optimiser
from pipeline.nets.perceptron import Perceptron


def plain(net, weights, inputs):
    outputs = []
    for index in range(net.count):
        x = inputs
        *hidden, last = net.layers(weights)
        for weight, bias in hidden:
            x = functional.linear(x, weight[index], bias[index, 0])
            x = (functional.layer_norm(x, x.shape[1:]) if net.layer_norm else x).relu()
        outputs.append(functional.linear(x, last.weight[index], last.bias[index, 0]))
    return torch.stack(outputs)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 0.1)])
@pytest.mark.parametrize(("count", "outputs", "layer_norm"), [(1, 3, False), (3, 1, True), (2, 2, True)])
def test_outputs_and_gradients_are_autograds(count, outputs, layer_norm, dtype, tolerance):
    torch.manual_seed(0)
    net = Perceptron([5, 32, 16, outputs], count, layer_norm).to(dtype)
    inputs = torch.randn(40, 5, dtype=dtype, requires_grad=True)
    slope = torch.randn(count, 40, outputs, dtype=dtype)
    ours, theirs = net(inputs), plain(net, net.weights, inputs)
    first_only = torch.autograd.grad(net(inputs, only_first=True), inputs, slope[:1])
    expected_first = torch.autograd.grad(theirs[:1], inputs, slope[:1], retain_graph=True)
    for found, expected in zip(
        (ours, *torch.autograd.grad(ours, (inputs, net.weights), slope), *first_only),
        (theirs, *torch.autograd.grad(theirs, (inputs, net.weights), slope), *expected_first),
        strict=True,
    ):
        assert (found - expected).norm() < tolerance * expected.norm()


def test_the_optimiser_is_adamw_on_the_loss_plus_a_group_lasso():
    torch.manual_seed(0)
    net, inputs = Perceptron([4, 8, 8, 2]).double(), torch.randn(30, 4).double()
    weights = net.weights.detach().clone().requires_grad_()
    ours, theirs = (
        Optimiser(net, lr=0.02, weight_decay=0.1, feature_penalty=0.05),
        torch.optim.AdamW([weights], 0.01, weight_decay=0.1),
    )
    for _ in range(10):
        ours.minimise(net(inputs).square().mean(), rate_share=0.5)
        theirs.zero_grad()
        lasso = net.layers(weights)[0].weight[0].norm(dim=0).sum()
        (plain(net, weights, inputs).square().mean() + 0.05 * lasso).backward()
        theirs.step()
    assert torch.allclose(net.weights, weights, atol=1e-6)


def test_a_copy_of_a_used_network_goes_its_own_way():
    net, inputs = Perceptron([2, 8, 8, 1]), torch.ones(1, 2)
    with torch.no_grad():
        before = net(inputs)
        copied = copy.deepcopy(net)
        copied.weights.zero_()
        assert copied(inputs) == 0
        assert net(inputs) == before != 0
        assert net.double()(inputs.double()).dtype == torch.float64
