/** Federated learning on NVIDIA FLARE's servers: see {@link dev.penlight.flare.FlareClient}. */
package dev.penlight.flare;
