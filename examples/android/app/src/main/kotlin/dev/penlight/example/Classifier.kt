package dev.penlight.example

import android.content.Context
import dev.penlight.EValue
import dev.penlight.Module
import dev.penlight.Source
import dev.penlight.Tensor
import java.io.File
import java.util.zip.CRC32

private const val BUCKETS = 1024

/** What training has made of the model's weights. It is replaced atomically. */
val Context.personalWeights: File
  get() = File(filesDir, "weights.safetensors")

/** Loads a model where it lies in the APK. */
fun <T> Context.withModel(name: String = "notes.pt2", load: (Source) -> T): T =
    assets.openFd(name).use {
      load(Source.descriptor(it.parcelFileDescriptor.fd, it.startOffset, it.length))
    }

/** A bag of hashed words for each text. */
fun features(texts: List<String>): EValue {
  val bags = FloatArray(texts.size * BUCKETS)
  texts.forEachIndexed { row, text ->
    for (word in Regex("[\\p{L}\\p{N}]+").findAll(text.lowercase())) {
      val hash = CRC32().apply { update(word.value.toByteArray()) }.value
      bags[row * BUCKETS + (hash % BUCKETS).toInt()] = 1f
    }
  }
  return EValue.from(Tensor.fromBlob(bags, longArrayOf(texts.size.toLong(), BUCKETS.toLong())))
}

/** Suggests a folder, with the weights that there were when it was made. */
class Classifier(context: Context) : AutoCloseable {
  private val folders = Notes(context).folders()
  private val module =
      context.withModel { model ->
        val builder = Module.builder(model).threads(1)
        val weights = context.personalWeights
        if (weights.exists()) builder.data(Source.file(weights.path))
        builder.build()
      }

  fun suggest(text: String): Folder {
    val scores = module.forward(features(listOf(text)))[0].toTensor().dataAsFloatArray
    return folders.maxBy { scores[it.label] }
  }

  override fun close() = module.close()
}
