package dev.penlight.example

import android.content.Context
import android.util.Log
import androidx.work.Constraints
import androidx.work.ExistingPeriodicWorkPolicy
import androidx.work.NetworkType
import androidx.work.PeriodicWorkRequest
import androidx.work.WorkManager
import androidx.work.Worker
import androidx.work.WorkerParameters
import dev.penlight.EValue
import dev.penlight.flower.FlowerClient
import dev.penlight.training.Loss
import dev.penlight.training.TrainingModule
import java.io.File
import java.io.IOException
import java.net.ProtocolException
import java.time.Duration
import java.util.concurrent.CancellationException
import kotlin.random.Random

private const val NOTES_PER_BATCH = 16

/** What all the devices have learnt together. [Personalizer] starts from it. */
val Context.sharedWeights: File
  get() = File(filesDir, "shared.safetensors")

/** From `penlight.superlink` in gradle.properties. If it is empty, the app stays offline. */
val Context.superLink: String
  get() = getString(R.string.superlink)

/** Trains with other devices, through a Flower server. The notes stay here; updates leave. */
open class FederationWorker(context: Context, parameters: WorkerParameters) :
    Worker(context, parameters) {
  @Volatile private var running: FlowerClient<Array<EValue>>? = null

  override fun doWork(): Result {
    // The class of a folder that the user added means something else on each device.
    val notes = Notes(applicationContext).all().filter { it.folder in Folder.SHIPPED }
    if (notes.isEmpty()) return Result.success()
    return try {
      federate(notes)
      Result.success()
    } catch (stopped: CancellationException) {
      Result.retry()
    } catch (failure: IOException) {
      Log.w("Federation", failure)
      if (failure is ProtocolException) Result.failure() else Result.retry()
    }
  }

  override fun onStopped() {
    running?.cancel()
  }

  /** Tests replace it, since Robolectric has no keystore. */
  protected open fun secure(client: FlowerClient.Builder<Array<EValue>>) {
    client.nodeKey(keystoreNodeKey())
  }

  private fun federate(notes: List<Note>) {
    val batches = Iterable {
      notes.shuffled().chunked(NOTES_PER_BATCH).asSequence().map(::inputs).iterator()
    }
    applicationContext
        .withModel {
          TrainingModule.builder(it).loss(Loss.CROSS_ENTROPY).seed(Random.nextLong()).build()
        }
        .use { module ->
          val client =
              FlowerClient.builder(applicationContext.superLink, module)
                  .onGlobalWeights { module.saveWeights(applicationContext.sharedWeights.path) }
                  // WorkManager stops a job after ten minutes.
                  .maxIdle(Duration.ofMinutes(2))
                  .patience(Duration.ofMinutes(2))
                  .also(::secure)
                  .build()
          running = client
          if (isStopped) client.cancel()
          client.run(batches)
        }
  }

  private fun inputs(batch: List<Note>) = arrayOf(features(batch.map { it.text }), labels(batch))

  companion object {
    fun request(): PeriodicWorkRequest =
        PeriodicWorkRequest.Builder(FederationWorker::class.java, Duration.ofHours(1))
            .setConstraints(
                Constraints.Builder()
                    .setRequiresCharging(true)
                    .setRequiredNetworkType(NetworkType.UNMETERED)
                    .build()
            )
            .build()

    fun schedule(context: Context) {
      if (context.superLink.isEmpty()) return
      WorkManager.getInstance(context)
          .enqueueUniquePeriodicWork("federate", ExistingPeriodicWorkPolicy.KEEP, request())
    }
  }
}
