package dev.penlight.flower;

import static dev.penlight.internal.federated.ClientOptions.require;

import com.google.protobuf.ByteString;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.interfaces.ECPublicKey;
import java.security.spec.ECGenParameterSpec;
import java.util.Arrays;
import java.util.Base64;

/**
 * The key by which a SuperLink knows a node. The private half is only asked to sign, so it may be
 * one that never leaves Android's keystore. Use a key with one server only.
 */
public final class NodeKey {
  private final PrivateKey privateKey;
  private final ECPublicKey publicKey;

  private NodeKey(PrivateKey privateKey, ECPublicKey publicKey) {
    this.privateKey = privateKey;
    this.publicKey = publicKey;
  }

  /** Takes a pair on the curve P-256, P-384 or P-521 that may sign with SHA-256. */
  public static NodeKey of(KeyPair pair) {
    PublicKey key = pair.getPublic();
    require(key instanceof ECPublicKey, "a node's key must be an EC key", key.getAlgorithm());
    NodeKey result = new NodeKey(pair.getPrivate(), (ECPublicKey) key);
    require(
        Arrays.asList(256, 384, 521).contains(result.bits()),
        "the size of a node's key must be 256, 384 or 521 bits",
        result.bits());
    return result;
  }

  static NodeKey generate() {
    try {
      KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
      generator.initialize(new ECGenParameterSpec("secp256r1"));
      return of(generator.generateKeyPair());
    } catch (GeneralSecurityException failure) {
      throw new IllegalStateException("this Java cannot make a P-256 key", failure);
    }
  }

  /** The public key, as the line that {@code flwr supernode register} reads from a file. */
  public String toOpenSsh() {
    // RFC 5656: the key's type, its curve and its point, each after its length. The X.509 encoding
    // ends with that point: a 4, then x and y.
    String curve = "nistp" + bits();
    String type = "ecdsa-sha2-" + curve;
    byte[] x509 = publicKey.getEncoded();
    int pointBytes = 1 + 2 * ((bits() + 7) / 8);
    ByteBuffer blob = ByteBuffer.allocate(3 * 4 + type.length() + curve.length() + pointBytes);
    blob.putInt(type.length()).put(type.getBytes(StandardCharsets.US_ASCII));
    blob.putInt(curve.length()).put(curve.getBytes(StandardCharsets.US_ASCII));
    blob.putInt(pointBytes).put(x509, x509.length - pointBytes, pointBytes);
    return type + " " + Base64.getEncoder().encodeToString(blob.array());
  }

  /** A SuperLink compares keys as text, so this has the lines that it would write itself. */
  ByteString toPem() {
    String lines =
        Base64.getMimeEncoder(64, new byte[] {'\n'}).encodeToString(publicKey.getEncoded());
    return ByteString.copyFromUtf8(
        "-----BEGIN PUBLIC KEY-----\n" + lines + "\n-----END PUBLIC KEY-----\n");
  }

  byte[] sign(String text) {
    try {
      Signature signature = Signature.getInstance("SHA256withECDSA");
      signature.initSign(privateKey);
      signature.update(text.getBytes(StandardCharsets.US_ASCII));
      return signature.sign();
    } catch (GeneralSecurityException failure) {
      throw new IllegalStateException(
          "the node's key cannot sign. One in Android's keystore needs PURPOSE_SIGN and"
              + " DIGEST_SHA256, and must not ask for the user.",
          failure);
    }
  }

  private int bits() {
    return publicKey.getParams().getCurve().getField().getFieldSize();
  }
}
