package dev.penlight.flower;

import java.util.LinkedHashMap;
import java.util.Map;

/** What a message holds: Flower's three kinds of record, each by its name and in order. */
final class Records {
  final Map<String, Map<String, Array>> arrays = new LinkedHashMap<>();
  final Map<String, Map<String, ?>> configs = new LinkedHashMap<>();
  final Map<String, Map<String, ?>> metrics = new LinkedHashMap<>();
}
