"""The least that a scikit-learn and librosa verifier does: its imports, and one file's MFCCs."""

import sys

import librosa
import sklearn.mixture  # noqa: F401  The import is the cost to be measured.

HOP = 160

if __name__ == "__main__":
    samples, rate = librosa.load(sys.argv[1], sr=None)
    mfcc = librosa.feature.mfcc(y=samples, sr=rate, n_mfcc=13, n_fft=512, hop_length=HOP, n_mels=40)
    print(mfcc.shape[1] * HOP / rate)
