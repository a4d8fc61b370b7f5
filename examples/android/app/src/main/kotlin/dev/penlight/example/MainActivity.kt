package dev.penlight.example

import android.app.Activity
import android.content.Intent
import android.os.Bundle
import android.text.Editable
import android.text.TextWatcher
import android.widget.Button
import android.widget.EditText
import android.widget.LinearLayout
import android.widget.TextView

/** Suggests a folder as the user types. Filing the note teaches the model. */
class MainActivity : Activity(), TextWatcher {
  private lateinit var classifier: Classifier
  internal lateinit var editor: EditText
  internal lateinit var suggestion: TextView
  private lateinit var newFolder: EditText
  private lateinit var folderButtons: LinearLayout

  override fun onCreate(state: Bundle?) {
    super.onCreate(state)
    editor = EditText(this).apply { hint = "Write a note" }
    suggestion = TextView(this)
    val layout = LinearLayout(this)
    layout.orientation = LinearLayout.VERTICAL
    layout.fitsSystemWindows = true
    layout.addView(editor)
    layout.addView(suggestion)
    folderButtons = LinearLayout(this).apply { orientation = LinearLayout.VERTICAL }
    layout.addView(folderButtons)
    showFolders()
    newFolder = EditText(this).apply { hint = "A new folder's name" }
    layout.addView(newFolder)
    val add = Button(this).apply { text = "File in a new folder" }
    add.setOnClickListener { fileInNewFolder() }
    layout.addView(add)
    // export_chat_model.py adds the language model, which is most of the APK's size.
    if (CHAT_MODEL in assets.list("").orEmpty()) {
      val chat = Button(this).apply { text = "Chat" }
      chat.setOnClickListener { startActivity(Intent(this, ChatActivity::class.java)) }
      layout.addView(chat)
    }
    setContentView(layout)
  }

  override fun onStart() {
    super.onStart()
    classifier = Classifier(this)
    editor.addTextChangedListener(this)
  }

  override fun onStop() {
    editor.removeTextChangedListener(this)
    classifier.close()
    super.onStop()
  }

  override fun afterTextChanged(text: Editable) {
    suggestion.text = if (text.isBlank()) "" else "Suggested: ${classifier.suggest("$text")}"
  }

  override fun beforeTextChanged(text: CharSequence, start: Int, count: Int, after: Int) = Unit

  override fun onTextChanged(text: CharSequence, start: Int, before: Int, count: Int) = Unit

  /** Its first note gives it a spare class of the model, and training does the rest. */
  private fun fileInNewFolder() {
    if (newFolder.text.isBlank() || editor.text.isBlank()) return
    val folder = Notes(this).folderNamed("${newFolder.text}")
    if (folder == null) {
      newFolder.error = "There is room for ${Folder.MOST} folders"
      return
    }
    file(folder)
    newFolder.text.clear()
    showFolders()
  }

  private fun showFolders() {
    folderButtons.removeAllViews()
    for (folder in Notes(this).folders()) {
      val button = Button(this).apply { text = "File in $folder" }
      button.setOnClickListener { file(folder) }
      folderButtons.addView(button)
    }
  }

  private fun file(folder: Folder) {
    if (editor.text.isBlank()) return
    Notes(this).add(Note("${editor.text}", folder))
    editor.text.clear()
    TrainingWorker.schedule(this)
  }
}
