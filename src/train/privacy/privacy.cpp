#include "train/privacy/privacy.h"

#include "train/settings.h"

namespace penlight::train {

void PrivacySettings::check() const {
  require(kHasPrivacy, ErrorCode::unsupported,
          "this build leaves out private steps; add the line kernel.privacy to PENLIGHT_SELECTION");
  check_not_negative("noise_multiplier", noise_multiplier);
  require(max_grad_norm > 0 && is_not_negative(max_grad_norm), kInvalid, "max_grad_norm is ",
          max_grad_norm, "; a private step needs a finite one above 0");
  require(expected_batch_size > 0 && expected_batch_size <= static_cast<double>(dataset_size),
          kInvalid, "expected_batch_size is ", expected_batch_size,
          "; it must be above 0, and at most dataset_size, which is ", dataset_size);
}

void Privacy::change(const PrivacySettings& changed) {
  changed.check();
  if (history.empty() || history.back().noise_multiplier != changed.noise_multiplier ||
      history.back().sample_rate != changed.sample_rate()) {
    history.push_back({changed.noise_multiplier, changed.sample_rate()});
  }
  settings = changed;
}

}  // namespace penlight::train
