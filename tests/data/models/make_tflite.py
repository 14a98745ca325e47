"""Writes net.tflite with TensorFlow 2.22, which is too large for the tests to install."""

import tensorflow as tf
from tensorflow import keras

keras.utils.set_random_seed(0)
layers = [
    keras.Input((8, 8, 3), batch_size=1),
    keras.layers.Conv2D(8, 3, activation="relu", name="stem"),
    keras.layers.Flatten(name="flatten"),
    keras.layers.Dense(4, name="head"),
]
converter = tf.lite.TFLiteConverter.from_keras_model(keras.Sequential(layers, name="net"))
with open("net.tflite", "wb") as file:
    file.write(converter.convert())
