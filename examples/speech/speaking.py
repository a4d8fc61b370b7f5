"""Speech from the program espeak-ng, by speakers that differ in voice, accent, pitch and pace."""

import io
import random
import shutil
import subprocess
import wave

import numpy as np
import torch

RATE = 16_000
TRAINING_VOICES = ("m1", "m2", "m3", "m5", "m7", "f1", "f2", "f4", "klatt", "klatt3", "croak")
TEST_VOICES = ("m4", "m6", "f3", "f5", "klatt2")
ACCENTS = ("en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-029")


def speak(text: str, voices: tuple[str, ...], length: int) -> torch.Tensor:
    """`length` samples at `RATE`, padded with silence or cut. The speaker is a random one."""
    if shutil.which("espeak-ng") is None:
        raise SystemExit("this example needs espeak-ng; on Debian: sudo apt-get install espeak-ng")
    voice = f"{random.choice(ACCENTS)}+{random.choice(voices)}"
    pitch, words_a_minute = random.randint(25, 75), random.randint(140, 200)
    command = ["espeak-ng", "--stdout", f"-v{voice}", f"-p{pitch}", f"-s{words_a_minute}"]
    spoken = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True)
    with wave.open(io.BytesIO(spoken.stdout)) as file:
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
    # The same seconds at a lower rate have the lower part of the spectrum.
    spectrum = np.fft.rfft(samples, length * rate // RATE, norm="forward")
    return torch.tensor(np.fft.irfft(spectrum, length, norm="forward"), dtype=torch.float32)
