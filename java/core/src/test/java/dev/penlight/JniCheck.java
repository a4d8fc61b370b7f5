package dev.penlight;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Fails a test after which -Xcheck:jni has warned. The JVM itself only prints. */
public final class JniCheck implements AfterEachCallback {
  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    assertTrue(ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-Xcheck:jni"));
    String log = Files.readString(Path.of("target/jvm.log"), StandardCharsets.ISO_8859_1);
    assertFalse(log.contains("WARNING") || log.contains("Warning"), "see target/jvm.log");
  }
}
