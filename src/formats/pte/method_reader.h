// Turns a plan's instructions into a functional method.
#pragma once

#include <span>
#include <string>

#include "formats/program.h"
#include "formats/pte/container.h"
#include "formats/pte/plan.h"

namespace penlight::formats::pte {

/// `trained` names the parameters of a joint method, and is empty for any other.
Method read_method(Plan plan, std::span<const std::string> trained, Container& container);

}  // namespace penlight::formats::pte
