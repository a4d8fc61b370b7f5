// Reading and replacing a module's weights.

#include "api/files.h"
#include "api/module.h"

using namespace penlight;
using namespace penlight::api;

penlight_status penlight_module_state_dict(penlight_module* module, bool changing_only,
                                           penlight_tensors** tensors) {
  return guarded([&] {
    const Turn turn(module);
    penlight_tensors*& result = given(tensors, "the result");
    result = new penlight_tensors(turn.module().weights().state_dict(changing_only, /*copy=*/true));
  });
}

penlight_status penlight_module_read_weight(penlight_module* module, const char* name,
                                            penlight_tensors** tensors) {
  return guarded([&] {
    const Turn turn(module);
    penlight_tensors*& result = given(tensors, "the result");
    const runtime::Weights& weights = turn.module().weights();
    const runtime::Weight& weight = weights[weights.index_of(&given(name, "the name"))];
    result = new penlight_tensors({{name, weight.exported(weight.stored)}});
  });
}

penlight_status penlight_module_load_state_dict(penlight_module* module,
                                                const penlight_tensor* tensors, size_t count,
                                                bool strict) {
  return guarded([&] {
    const Turn turn(module);
    turn.in_model([&] {
      const std::vector<core::NamedTensor> state = borrow_tensors(tensors, count);
      turn.module().replace_weights(turn.module().weights().check_state_dict(state, strict));
    });
  });
}

penlight_status penlight_module_save_weights(penlight_module* module, const char* path,
                                             bool changing_only) {
  return guarded([&] {
    const Turn turn(module);
    save_tensors(path, turn.module().program(),
                 turn.module().weights().state_dict(changing_only, /*copy=*/false));
  });
}

penlight_status penlight_module_load_weights(penlight_module* module, const penlight_source* source,
                                             bool strict) {
  return guarded([&] {
    const formats::File file = Source(source).open();
    const Turn turn(module);
    const std::vector<core::NamedTensor> state =
        formats::read_state_dict(file, turn.module().program(), turn.module().method());
    blaming(file.name, [&] {
      turn.module().replace_weights(turn.module().weights().check_state_dict(state, strict));
    });
  });
}
