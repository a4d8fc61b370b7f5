/** What the clients of Flower and FLARE share. Not a part of the API. */
package dev.penlight.internal.federated;
