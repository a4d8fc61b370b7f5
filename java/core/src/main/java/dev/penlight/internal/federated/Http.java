package dev.penlight.internal.federated;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLSocketFactory;

/** Requests to one server. Each can be cancelled at once, and is bounded in bytes and in time. */
public final class Http {
  private static final int CONNECT_TIMEOUT_MILLIS = 30_000;
  private static final int READ_TIMEOUT_MILLIS = 120_000;

  /** Enough for a server's own account of a refusal. The rest of a longer one is not read. */
  private static final int MAX_ERROR_BYTES = 4096;

  private final String url;
  private final SSLSocketFactory tls;

  Http(String url, SSLSocketFactory tls) {
    this.url = url.endsWith("/") ? url : url + "/";
    this.tls = tls;
  }

  /**
   * POSTs the body, or GETs if that is null.
   *
   * @param deadlineMillis for the whole exchange, which a trickle of bytes could else draw out
   */
  public Response send(
      String path,
      Map<String, String> headers,
      byte[] body,
      int maxReplyBytes,
      long deadlineMillis,
      Cancellation cancellation)
      throws IOException {
    HttpURLConnection connection = open(path, headers, body);
    // Nothing breaks off a name's lookup or a connect, and disconnect waits for a blocked read. So
    // all of these happen on other threads, which a cancelled client leaves behind.
    FutureTask<Response> transfer =
        new FutureTask<>(() -> transfer(connection, path, body, maxReplyBytes));
    cancellation.abortWith(() -> transfer.cancel(true));
    inBackground(transfer);
    try {
      return transfer.get(deadlineMillis, TimeUnit.MILLISECONDS);
    } catch (TimeoutException timeout) {
      transfer.cancel(true);
      throw new SocketTimeoutException("/" + path + " took more than " + deadlineMillis + " ms");
    } catch (InterruptedException interruption) {
      transfer.cancel(true);
      Thread.currentThread().interrupt();
      throw new CancellationException("the client was interrupted");
    } catch (ExecutionException failure) {
      Throwable cause = failure.getCause();
      if (cause instanceof IOException) {
        throw (IOException) cause;
      } else if (cause instanceof SecurityException) {
        throw Obstacles.withRemedy((SecurityException) cause);
      } else if (cause instanceof Error) {
        throw (Error) cause;
      }
      throw (RuntimeException) cause;
    } finally {
      if (transfer.isCancelled()) {
        inBackground(connection::disconnect);
      }
    }
  }

  /** Starts a thread that does not keep the program alive. */
  public static Thread inBackground(Runnable work) {
    Thread thread = new Thread(work, "penlight-federated");
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  private HttpURLConnection open(String path, Map<String, String> headers, byte[] body)
      throws IOException {
    HttpURLConnection connection =
        (HttpURLConnection) URI.create(url + path).toURL().openConnection();
    if (tls != null && connection instanceof HttpsURLConnection) {
      ((HttpsURLConnection) connection).setSSLSocketFactory(tls);
    }
    connection.setConnectTimeout(CONNECT_TIMEOUT_MILLIS);
    connection.setReadTimeout(READ_TIMEOUT_MILLIS);
    connection.setInstanceFollowRedirects(false);
    headers.forEach(connection::setRequestProperty);
    if (body != null) {
      connection.setDoOutput(true);
      connection.setFixedLengthStreamingMode(body.length);
    }
    return connection;
  }

  private static Response transfer(
      HttpURLConnection connection, String path, byte[] body, int maxReplyBytes)
      throws IOException {
    boolean reusable = false;
    try {
      connection.connect();
      stopIfAbandoned();
      if (body != null) {
        try (OutputStream request = connection.getOutputStream()) {
          request.write(body);
        }
      }
      int status = connection.getResponseCode();
      boolean ok = status == HttpURLConnection.HTTP_OK;
      byte[] reply = ok ? readReply(connection, path, maxReplyBytes) : readError(connection);
      reusable = ok;
      return new Response(path, status, reply, connection.getDate());
    } finally {
      // A round may have hundreds of requests, which should share one TLS handshake.
      if (!reusable) {
        connection.disconnect();
      }
    }
  }

  private static byte[] readReply(HttpURLConnection connection, String path, int limit)
      throws IOException {
    long announced = connection.getContentLengthLong();
    byte[] reply = announced > limit ? null : read(connection.getInputStream(), limit);
    if (reply == null || reply.length > limit) {
      throw new ProtocolException("the reply to /" + path + " is longer than " + limit + " bytes");
    } else if (reply.length < announced) {
      throw new IOException("the reply to /" + path + " was cut short");
    }
    return reply;
  }

  private static byte[] readError(HttpURLConnection connection) throws IOException {
    InputStream stream = connection.getErrorStream();
    return stream != null ? read(stream, MAX_ERROR_BYTES) : new byte[0];
  }

  /** Reads to the end, or until it has more than the limit. */
  private static byte[] read(InputStream source, int limit) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    byte[] block = new byte[16384];
    try (InputStream stream = source) {
      for (int count; bytes.size() <= limit && (count = stream.read(block)) >= 0; ) {
        stopIfAbandoned();
        bytes.write(block, 0, count);
      }
    } catch (ProtocolException cutShort) {
      // So Android reports a connection that broke, which is worth another try.
      throw new IOException(cutShort.getMessage(), cutShort);
    }
    return bytes.toByteArray();
  }

  private static void stopIfAbandoned() {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException("nobody waits for this transfer");
    }
  }
}
