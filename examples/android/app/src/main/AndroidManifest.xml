<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <uses-permission android:name="android.permission.INTERNET" />
  <application
      android:allowBackup="false"
      android:label="Notes"
      android:theme="@android:style/Theme.Material.Light.NoActionBar">
    <activity android:name="dev.penlight.example.MainActivity" android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
    <activity android:name="dev.penlight.example.ChatActivity" />
  </application>
</manifest>
