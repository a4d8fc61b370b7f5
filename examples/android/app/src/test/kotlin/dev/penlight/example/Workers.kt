package dev.penlight.example

import androidx.work.WorkerParameters

/** The app's workers read none of their parameters. */
fun blankParameters(): WorkerParameters {
  val constructor = WorkerParameters::class.java.constructors.single()
  val blanks =
      constructor.parameterTypes.map {
        if (it.isPrimitive) 0 else if (it == Collection::class.java) emptyList<String>() else null
      }
  return constructor.newInstance(*blanks.toTypedArray()) as WorkerParameters
}
