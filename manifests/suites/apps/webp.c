/* Owns libwebp's workloads: a picture in the lossy format, at the default quality. */
#include "app.h"
#include "src/webp/decode.h"
#include "src/webp/encode.h"

#include <stdlib.h>

enum { QUALITY = 75, CHANNELS = 3, DISCS = 12 };

static int side;
static size_t pixel_bytes, file_size;
static uint8_t *pixels, *file;

static void paint_disc(void) {
    int centre_x = (int)app_random((uint32_t)side);
    int centre_y = (int)app_random((uint32_t)side);
    int radius = 4 + (int)app_random((uint32_t)side / 4);
    uint32_t colour = app_random(1 << 24);
    uint32_t grain = 1 + app_random(48);
    for (int at = 0; at < side * side; at++) {
        int dx = at % side - centre_x, dy = at / side - centre_y;
        if (dx * dx + dy * dy > radius * radius)
            continue;
        uint32_t light = app_random(grain) + (uint32_t)(32 * (dx + radius) / radius);
        for (int channel = 0; channel < CHANNELS; channel++)
            pixels[at * CHANNELS + channel] = (uint8_t)((colour >> 8 * channel & 127) + light);
    }
}

/* Shaded, grainy discs on a gradient have the flat parts, edges and texture of a photograph. */
static void paint(int size) {
    side = size;
    pixel_bytes = (size_t)(side * side * CHANNELS);
    pixels = malloc(pixel_bytes);
    for (size_t at = 0; at < pixel_bytes; at++)
        pixels[at] = (uint8_t)(at * 128 / pixel_bytes + at % CHANNELS * 50);
    for (int disc = 0; disc < DISCS; disc++)
        paint_disc();
}

static void write_file(void) {
    file_size = WebPEncodeRGB(pixels, side, side, side * CHANNELS, QUALITY, &file);
    app_require(file_size > 0, "libwebp could not encode");
}

static uint32_t encode(void) {
    write_file();
    uint32_t digest = app_take_digest(file, file_size);
    WebPFree(file);
    return digest;
}

static uint32_t decode(void) {
    uint8_t *decoded = WebPDecodeRGBInto(file, file_size, pixels, pixel_bytes, side * CHANNELS);
    app_require(decoded != NULL, "libwebp could not decode");
    return app_take_digest(pixels, pixel_bytes);
}

static void prepare_pixels(void) { paint(48); }

static void prepare_file(void) {
    paint(160);
    write_file();
}

const struct workload workloads[] = {
    {"webp_encode", prepare_pixels, encode, 0x66c7b6ef},
    {"webp_decode", prepare_file, decode, 0x2d5852df},
    {0},
};
