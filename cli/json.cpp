#include "json.h"

#include <algorithm>
#include <cmath>

#include "text.h"

namespace penlight::cli {

Json::Json(std::string_view words) : text_("\"") {
  while (!words.empty()) {
    const size_t length = character_length(words);
    const auto lead = static_cast<uint8_t>(words[0]);
    if (length == 0) {
      text_ += "\\ufffd";
    } else if (lead < 0x20 || lead == 0x7f) {
      text_ += formatted("\\u%04x", lead);
    } else if (lead == 0xc2) {  // U+0080 to U+00BF, among which are more control characters
      text_ += formatted("\\u%04x", static_cast<uint8_t>(words[1]));
    } else {
      if (lead == '"' || lead == '\\') text_ += '\\';
      text_ += words.substr(0, length);
    }
    words.remove_prefix(std::max<size_t>(length, 1));
  }
  text_ += '"';
}

Json::Json(double number) : text_(std::isfinite(number) ? formatted("%.10g", number) : "null") {}

Json& Json::set(std::string_view key, const Json& value) {
  insert(Json(key).text_ + ": " + value.text_);
  return *this;
}

void Json::insert(std::string_view item) {
  if (text_.size() > 2) text_.insert(text_.size() - 1, ", ");
  text_.insert(text_.size() - 1, item);
}

}  // namespace penlight::cli
