package dev.penlight.flower;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.interfaces.ECPublicKey;
import java.util.Base64;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NodeKeyTest {
  private static KeyPair pair(String algorithm, int bits) throws GeneralSecurityException {
    KeyPairGenerator generator = KeyPairGenerator.getInstance(algorithm);
    generator.initialize(bits);
    return generator.generateKeyPair();
  }

  private static byte[] field(ByteBuffer blob) {
    byte[] field = new byte[blob.getInt()];
    blob.get(field);
    return field;
  }

  @ParameterizedTest
  @ValueSource(ints = {256, 384, 521})
  void theOpenSshLineHasTheKeysPoint(int bits) throws GeneralSecurityException {
    KeyPair pair = pair("EC", bits);
    String[] words = NodeKey.of(pair).toOpenSsh().split(" ");
    ByteBuffer blob = ByteBuffer.wrap(Base64.getDecoder().decode(words[1]));
    assertEquals("ecdsa-sha2-nistp" + bits, words[0]);
    assertEquals(words[0], new String(field(blob), StandardCharsets.US_ASCII));
    assertEquals("nistp" + bits, new String(field(blob), StandardCharsets.US_ASCII));
    byte[] point = field(blob);
    int size = point.length / 2;
    ECPublicKey key = (ECPublicKey) pair.getPublic();
    assertEquals(4, point[0]);
    assertEquals(key.getW().getAffineX(), new BigInteger(1, point, 1, size));
    assertEquals(key.getW().getAffineY(), new BigInteger(1, point, 1 + size, size));
  }

  @Test
  void keysThatCannotServeAreNamed() throws GeneralSecurityException {
    KeyPair rsa = pair("RSA", 1024);
    assertThrows(IllegalArgumentException.class, () -> NodeKey.of(rsa));
    NodeKey mute = NodeKey.of(new KeyPair(pair("EC", 256).getPublic(), rsa.getPrivate()));
    Exception failure = assertThrows(IllegalStateException.class, () -> mute.sign("now"));
    assertTrue(failure.getMessage().contains("PURPOSE_SIGN"));
  }
}
