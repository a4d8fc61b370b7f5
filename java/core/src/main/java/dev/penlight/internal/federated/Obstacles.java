package dev.penlight.internal.federated;

import java.io.IOException;
import java.net.ProtocolException;
import java.security.cert.CertificateException;
import java.util.regex.Pattern;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLPeerUnverifiedException;

/**
 * The failures that no retry can mend, and their remedies. Most have no class of their own, so they
 * are known by the words of Android's libcore, OkHttp and Conscrypt, and of the JDK.
 */
public final class Obstacles {
  private static final String GRANT_INTERNET =
      "The app may not use the network. Add <uses-permission"
          + " android:name=\"android.permission.INTERNET\" /> to AndroidManifest.xml, and install"
          + " the app afresh. If that is there, the device's settings deny it the network.";
  private static final String ALLOW_CLEARTEXT =
      "Android forbids this app plain http, whatever allowCleartext says. Use an https URL, or set"
          + " cleartextTrafficPermitted for this host in the app's network security configuration,"
          + " or android:usesCleartextTraffic=\"true\" in AndroidManifest.xml.";
  private static final String TRUST_SERVER =
      "The server's certificate must name the URL's host, be valid by the device's clock, and come"
          + " from an authority of the system or of sslSocketFactory.";
  private static final String MATCH_SCHEME =
      "The server does not speak TLS on this port. Use its https port, or an http URL with"
          + " allowCleartext.";
  private static final String SATISFY_SERVER =
      "The server refuses this client's TLS. Give sslSocketFactory a client certificate that the"
          + " server accepts, or enable a version and a cipher that both sides have.";

  /**
   * Without the permission an app can neither make a socket nor reach the resolver. A refused
   * connect is another matter: firewalls and power saving cause that for a while.
   */
  private static final Pattern NO_PERMISSION =
      Pattern.compile("^(socket|android_getaddrinfo) failed: (EACCES|EPERM)|missing INTERNET");

  private static final Pattern NO_CLEARTEXT =
      Pattern.compile("^(Cleartext HTTP traffic|CLEARTEXT communication) .*not permitted");
  private static final Pattern NOT_TLS =
      Pattern.compile(
          "[Uu]nrecognized SSL message|Unable to parse TLS packet header|WRONG_VERSION_NUMBER");

  /** The names of TLS's alerts, in RFC 8446. */
  private static final Pattern REFUSED_BY_SERVER =
      Pattern.compile(
          "(?i)handshake_failure|protocol_version|unknown_ca|(bad|unsupported)_certificate"
              + "|certificate_(required|expired|revoked|unknown)");

  private Obstacles() {}

  /** Returns only if the same request may succeed later. */
  public static void throwIfLasting(IOException failure) throws IOException {
    if (failure instanceof ProtocolException) {
      throw failure;
    }
    String remedy = remedyFor(failure);
    if (remedy != null) {
      IOException explained = ofSameKind(failure, failure.getMessage() + ". " + remedy);
      explained.initCause(failure);
      throw explained;
    }
  }

  /** Android throws this one for a host's name, where an address gives an IOException. */
  static SecurityException withRemedy(SecurityException failure) {
    String remedy = remedyFor(failure);
    return remedy == null
        ? failure
        : new SecurityException(failure.getMessage() + ". " + remedy, failure);
  }

  /**
   * Android's own guard sees only the threads that transfer, so it would let the app freeze.
   * Robolectric, which is not Dalvik, runs tests on its main thread.
   */
  public static void refuseMainThread() {
    if ("Dalvik".equals(System.getProperty("java.vm.name")) && isOnMainLooper()) {
      throw new IllegalStateException(
          "run would block Android's main thread until the job ends. Call it from a background"
              + " thread, such as a Worker's.");
    }
  }

  private static boolean isOnMainLooper() {
    try {
      Class<?> looper = Class.forName("android.os.Looper");
      Object current = looper.getMethod("myLooper").invoke(null);
      return current != null && current == looper.getMethod("getMainLooper").invoke(null);
    } catch (ReflectiveOperationException failure) {
      return false;
    }
  }

  private static String remedyFor(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      String message = String.valueOf(cause.getMessage());
      if (NO_PERMISSION.matcher(message).find()) {
        return GRANT_INTERNET;
      } else if (NO_CLEARTEXT.matcher(message).find()) {
        return ALLOW_CLEARTEXT;
      } else if (cause instanceof CertificateException
          || cause instanceof SSLPeerUnverifiedException) {
        return TRUST_SERVER;
      } else if (cause instanceof SSLException && NOT_TLS.matcher(message).find()) {
        return MATCH_SCHEME;
      } else if (cause instanceof SSLException && REFUSED_BY_SERVER.matcher(message).find()) {
        return SATISFY_SERVER;
      }
    }
    return null;
  }

  private static IOException ofSameKind(IOException failure, String message) {
    if (failure instanceof SSLHandshakeException) {
      return new SSLHandshakeException(message);
    } else if (failure instanceof SSLPeerUnverifiedException) {
      return new SSLPeerUnverifiedException(message);
    }
    return failure instanceof SSLException ? new SSLException(message) : new IOException(message);
  }
}
