package dev.penlight.example

import android.content.Context
import androidx.work.Constraints
import androidx.work.ExistingWorkPolicy
import androidx.work.OneTimeWorkRequest
import androidx.work.WorkManager
import androidx.work.Worker
import androidx.work.WorkerParameters

/**
 * Trains while the phone charges. WorkManager stops it on unplugging, and restarts it later.
 */
class TrainingWorker(context: Context, parameters: WorkerParameters) : Worker(context, parameters) {
  // A stopped worker's thread may still be saving when the next one starts.
  override fun doWork(): Result =
      synchronized(Companion) {
        if (Personalizer(applicationContext).train { isStopped }) Result.success()
        else Result.retry()
      }

  companion object {
    fun request(): OneTimeWorkRequest =
        OneTimeWorkRequest.Builder(TrainingWorker::class.java)
            .setConstraints(Constraints.Builder().setRequiresCharging(true).build())
            .build()

    fun schedule(context: Context) {
      WorkManager.getInstance(context)
          .enqueueUniqueWork("train", ExistingWorkPolicy.REPLACE, request())
      FederationWorker.schedule(context)
    }
  }
}
