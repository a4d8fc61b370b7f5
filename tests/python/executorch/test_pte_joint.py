"""Programs that hold their own backward pass."""

import subprocess

import numpy as np
import penlight
import pytest
import torch
from pte_cases import JOINT, paths
from pte_checks import arrays, assert_close, assert_gradients, assert_outputs, load, trainable


@pytest.mark.parametrize("name", JOINT)
def test_gradients_match_pytorch_on_the_first_run_and_after_updates(name):
    model, module = JOINT[name].model(), load(name)
    theirs = torch.optim.SGD(model.parameters(), lr=0.1)
    ours = penlight.SGD(module.named_parameters(), lr=0.1)
    for seed in range(3):
        inputs = JOINT[name].inputs(seed)
        theirs.zero_grad()
        outputs = model(*inputs)
        outputs[0].backward()
        assert_outputs(module.forward_backward(*arrays(inputs)), outputs)
        assert_gradients(module, trainable(model))
        theirs.step()
        ours.step()


@pytest.mark.parametrize("name", ["xor", "xor_ext"])
def test_xor_is_learnt(name):
    module = load(name)
    optimizer = penlight.SGD(module.named_parameters(), lr=0.5)
    rows = [(np.float32([[a, b]]), np.int64([a ^ b])) for a in (0, 1) for b in (0, 1)]
    for step in range(5000):
        module.step(optimizer, *rows[step % 4])
    assert max(module.forward(*row)[0] for row in rows) < 0.01


@pytest.mark.parametrize("batch", [1, 3])
def test_a_dynamic_batch_may_be_smaller_than_at_export(batch):
    case = JOINT["joint_dynamic"]
    model, module, inputs = case.model(), load("joint_dynamic"), case.inputs(batch=batch)
    model(*inputs)[0].backward()
    module.forward_backward(*arrays(inputs))
    assert_gradients(module, trainable(model))


def test_a_dynamic_batch_shows_in_the_outputs_and_is_bounded():
    module = load("joint_dynamic")
    assert module.outputs()[1].symbols == module.inputs()[0].symbols[:1] != ("",)
    with pytest.raises(ValueError, match="at most 4"):
        module.forward_backward(*arrays(JOINT["joint_dynamic"].inputs(batch=5)))


def test_the_backward_pass_of_max_pooling_needs_no_table_of_indices():
    command = ["penlight", "bench", paths("joint_dynamic")[0], "--seconds", "0", "--profile"]
    assert "max_pool_gradient" in subprocess.check_output(command, text=True)


def test_buffers_with_no_stored_value_are_reported_and_can_be_set():
    case = JOINT["joint_buffers"]
    with pytest.warns(UserWarning, match="no values for .*buffer.0.*buffer.1.*buffer.2"):
        module = penlight.TrainingModule.load(*paths("joint_buffers"))
    model = case.model()
    names = [weight.name for weight in module.weights() if not weight.stored]
    buffers = dict(zip(names, model.buffers(), strict=True))
    module.load_state_dict({name: value.numpy() for name, value in buffers.items()}, strict=False)
    for seed in range(2):
        model(*case.inputs(seed))
        module.forward_backward(*arrays(case.inputs(seed)))
    for name, value in buffers.items():
        assert_close(module.state_dict()[name], value, name)


def test_the_train_command_reports_buffers_with_no_stored_value(tmp_path):
    x, labels = arrays(JOINT["joint_buffers"].inputs())
    np.savez(tmp_path / "data.npz", **{"input.0": x, "input.1": labels})

    def warnings(*options):
        command = ["penlight", "train", paths("joint_buffers")[0], "--data", "data.npz", *options]
        command += ["--out", "out.safetensors"]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr

    assert b"no values for 'buffer.0', 'buffer.1', 'buffer.2'" in warnings()
    assert b"no values" not in warnings("--weights", "out.safetensors")


def test_stored_buffers_keep_their_names_and_initial_values():
    case = JOINT["joint_stored_buffers"]
    model, module = case.model(), load("joint_stored_buffers")
    assert all(weight.stored for weight in module.weights())
    model(*case.inputs())
    module.forward_backward(*arrays(case.inputs()))
    state = module.state_dict()
    assert state.keys() == model.state_dict().keys()
    for name, value in model.state_dict().items():
        assert_close(state[name], value, name)


@pytest.mark.parametrize("kind", [penlight.Module, penlight.TrainingModule])
def test_forward_is_refused_where_it_would_use_and_record_the_statistics_of_its_batch(kind):
    module = load("joint_stored_buffers", kind)
    before = module.state_dict()
    with pytest.raises(penlight.UnsupportedError, match=r"eval mode.*running_mean"):
        module.forward(*arrays(JOINT["joint_stored_buffers"].inputs()))
    np.testing.assert_equal(module.state_dict(), before)


def test_a_subset_of_the_parameters_can_train():
    case = JOINT["xor"]
    model, module = case.model(), load("xor", trainable="*.bias")
    model(*case.inputs())[0].backward()
    module.forward_backward(*arrays(case.inputs()))
    assert_gradients(module, {k: v for k, v in trainable(model).items() if k.endswith("bias")})


def test_a_parameter_that_the_file_has_no_gradient_for_cannot_train():
    with pytest.raises(ValueError, match="matches no parameter that can train"):
        load("joint_frozen_ext", trainable="net.0.weight")


def test_methods_are_found_by_name():
    model, inputs = JOINT["xor"].model(), JOINT["xor"].inputs()
    assert_outputs(
        load("methods", method="train").forward_backward(*arrays(inputs)), model(*inputs)
    )
    predict = load("methods", penlight.Module, method="predict")
    assert_outputs(predict.forward(inputs[0].numpy()), model.net(inputs[0]))
    assert predict.methods == ["predict", "train"]
    with pytest.raises(ValueError, match=r"no method 'forward'; the model has 'predict', 'train'$"):
        load("methods")


def test_a_method_for_inference_takes_what_the_joint_one_has_learnt():
    x, labels = arrays(JOINT["xor"].inputs())
    train = load("methods", method="train")
    train.step(penlight.SGD(train.named_parameters(), lr=1), x, labels)
    predict = load("methods", penlight.Module, method="predict")
    predict.load_state_dict(train.state_dict())
    logits = torch.from_numpy(predict.forward(x)[0])
    assert_close(train.forward(x, labels)[0], -logits.log_softmax(1)[0, labels[0]])


def test_a_delegate_with_its_own_copy_of_a_trainable_filter_is_refused():
    with pytest.raises(penlight.UnsupportedError, match=r"stale.*without the XNNPACK"):
        load("stale_filters")
