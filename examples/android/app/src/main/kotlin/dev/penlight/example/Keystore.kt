package dev.penlight.example

import android.security.keystore.KeyGenParameterSpec
import android.security.keystore.KeyProperties
import dev.penlight.flower.NodeKey
import java.security.KeyPair
import java.security.KeyPairGenerator
import java.security.KeyStore
import java.security.spec.ECGenParameterSpec

private const val KEYSTORE = "AndroidKeyStore"
private const val ALIAS = "flower-node"

/** This device's name in the federation. It is made once, and cannot be copied off the device. */
fun keystoreNodeKey(): NodeKey {
  val kept = KeyStore.getInstance(KEYSTORE).apply { load(null) }.getEntry(ALIAS, null)
  if (kept is KeyStore.PrivateKeyEntry) {
    return NodeKey.of(KeyPair(kept.certificate.publicKey, kept.privateKey))
  }
  val generator = KeyPairGenerator.getInstance(KeyProperties.KEY_ALGORITHM_EC, KEYSTORE)
  generator.initialize(
      KeyGenParameterSpec.Builder(ALIAS, KeyProperties.PURPOSE_SIGN)
          .setAlgorithmParameterSpec(ECGenParameterSpec("secp256r1"))
          .setDigests(KeyProperties.DIGEST_SHA256)
          .build()
  )
  return NodeKey.of(generator.generateKeyPair())
}
