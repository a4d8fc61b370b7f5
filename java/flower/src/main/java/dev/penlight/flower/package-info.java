/** Federated learning on Flower's servers: see {@link dev.penlight.flower.FlowerClient}. */
package dev.penlight.flower;
