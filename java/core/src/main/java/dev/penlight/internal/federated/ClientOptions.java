package dev.penlight.internal.federated;

import java.net.URI;
import java.time.Duration;
import java.util.Objects;
import javax.net.ssl.SSLSocketFactory;

/** The options that every client's builder has, with their defaults and their checks. */
public final class ClientOptions {
  private final String url;
  private boolean allowCleartext;
  private SSLSocketFactory tls;
  private Duration maxWait = Duration.ofMinutes(5);
  private Duration patience = Duration.ofMinutes(10);

  public ClientOptions(String url) {
    this.url = Objects.requireNonNull(url, "the URL");
  }

  public void allowCleartext(boolean allow) {
    allowCleartext = allow;
  }

  public void sslSocketFactory(SSLSocketFactory factory) {
    tls = Objects.requireNonNull(factory, "the factory");
  }

  public void maxWait(Duration wait) {
    require(wait.toMillis() > 0, "the wait must be a millisecond or more", wait);
    maxWait = wait;
  }

  public void patience(Duration patience) {
    require(!patience.isNegative(), "the patience must not be negative", patience);
    this.patience = patience;
  }

  public long maxWaitMillis() {
    return maxWait.toMillis();
  }

  public long patienceMillis() {
    return patience.toMillis();
  }

  public Http connection() {
    URI parsed = URI.create(url);
    boolean allowed =
        "https".equals(parsed.getScheme()) || (allowCleartext && "http".equals(parsed.getScheme()));
    require(
        allowed && parsed.getHost() != null,
        "the URL must be https, or http with allowCleartext",
        url);
    return new Http(url, tls);
  }

  public static void require(boolean condition, String rule, Object value) {
    if (!condition) {
      throw new IllegalArgumentException(rule + ", but is " + value);
    }
  }
}
