package dev.penlight.example

import android.content.Context
import dev.penlight.EValue
import dev.penlight.Source
import dev.penlight.Tensor
import dev.penlight.training.AdamW
import dev.penlight.training.CosineAnnealingLR
import dev.penlight.training.Loss
import dev.penlight.training.TrainingModule
import java.io.File
import kotlin.random.Random

private const val STEPS = 200
private const val STEPS_PER_CHECKPOINT = 25
private const val BATCH_SIZE = 16

/**
 * Fine-tunes the shipped model on the user's notes. A run that is stopped, or whose process is
 * killed, goes on from its last checkpoint and ends with the same bits as an unbroken one.
 */
class Personalizer(private val context: Context) {
  private val checkpoint = File(context.filesDir, "checkpoint.safetensors")

  /** Gives false if [shouldStop], which is asked before each step, ended it early. */
  fun train(shouldStop: () -> Boolean): Boolean {
    val notes = Notes(context).all()
    if (notes.isEmpty()) return true
    context
        .withModel {
          val builder = TrainingModule.builder(it).loss(Loss.CROSS_ENTROPY)
          if (context.sharedWeights.exists()) builder.data(Source.file(context.sharedWeights.path))
          builder.build()
        }
        .use { module ->
          val optimizer = AdamW.create(module.namedParameters(), 0.01)
          val schedule = CosineAnnealingLR(optimizer, STEPS.toLong(), 0.0)
          val saved =
              if (checkpoint.exists()) module.loadCheckpoint(checkpoint.path, optimizer) else null
          // Notes that were filed since the run began wait for the next run.
          val known = saved?.getValue("notes")?.toInt()?.let(notes::take) ?: notes

          for (step in (saved?.getValue("step")?.toInt() ?: 0) until STEPS) {
            val stopping = shouldStop()
            if (stopping || step % STEPS_PER_CHECKPOINT == 0) {
              val position = mapOf("step" to "$step", "notes" to "${known.size}")
              module.saveCheckpoint(checkpoint.path, optimizer, position)
            }
            if (stopping) return false
            val random = Random(step)
            val batch = List(BATCH_SIZE) { known.random(random) }
            module.step(optimizer, features(batch.map { it.text }), labels(batch))
            schedule.step()
          }
          module.saveWeights(context.personalWeights.path)
        }
    checkpoint.delete()
    return true
  }
}

fun labels(batch: List<Note>): EValue {
  val folders = LongArray(batch.size) { batch[it].folder.label.toLong() }
  return EValue.from(Tensor.fromBlob(folders, longArrayOf(batch.size.toLong())))
}
