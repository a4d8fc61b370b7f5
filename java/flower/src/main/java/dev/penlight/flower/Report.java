package dev.penlight.flower;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** A number of examples, and the means of some values over them. */
final class Report {
  private final Map<String, Double> sums = new LinkedHashMap<>();
  private long examples;

  /** Tells nothing of the data, and weighs as much as any other such report. */
  static Report blank() {
    Report report = new Report();
    report.add(1, Collections.emptyMap());
    return report;
  }

  void add(long batchSize, Map<String, Double> batchMeans) {
    examples += batchSize;
    batchMeans.forEach(
        (key, mean) -> {
          if (!Double.isFinite(mean)) {
            throw new ArithmeticException(key + " is " + mean);
          }
          sums.merge(key, batchSize * mean, Double::sum);
        });
  }

  long examples() {
    return examples;
  }

  Map<String, Object> means() {
    Map<String, Object> means = new LinkedHashMap<>();
    sums.forEach((key, sum) -> means.put(key, sum / examples));
    return means;
  }
}
