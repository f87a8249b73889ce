#include "operators/files/compression.h"

#define ZLIB_CONST
#include <strings.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "engine/base/memory.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* the 16 asks for gzip's header and trailer */
    GZIP_MEMORY_LEVEL = 8,
    MAX_ZSTD_WINDOW_LOG = 27,
};

static const struct {
    enum compression compression;
    unsigned char bytes[COMPRESSION_MAGIC_BYTES], mask[COMPRESSION_MAGIC_BYTES];
} magics[] = {
    {COMPRESSION_GZIP, {0x1f, 0x8b, 0x08, 0}, {0xff, 0xff, 0xff, 0}},
    {COMPRESSION_ZSTD, {0x28, 0xb5, 0x2f, 0xfd}, {0xff, 0xff, 0xff, 0xff}},
    {COMPRESSION_ZSTD, {0x50, 0x2a, 0x4d, 0x18}, {0xf0, 0xff, 0xff, 0xff}}, /* a skippable frame */
};

static enum compression first_agreeing(spate_string first)
{
    for (size_t i = 0; i < COUNT_OF(magics); i++) {
        bool agrees = true;
        for (size_t at = 0; at < MIN_OF(first.size, COMPRESSION_MAGIC_BYTES); at++)
            agrees &= ((unsigned char)first.data[at] & magics[i].mask[at]) == magics[i].bytes[at];
        if (agrees)
            return magics[i].compression;
    }
    return COMPRESSION_NONE;
}

enum compression compression_of_content(spate_string first)
{
    return first.size >= COMPRESSION_MAGIC_BYTES ? first_agreeing(first) : COMPRESSION_NONE;
}

enum compression compression_of_file(int descriptor)
{
    char first[COMPRESSION_MAGIC_BYTES];
    ssize_t size = pread(descriptor, first, sizeof first, 0);
    return compression_of_content((spate_string){first, (size_t)MAX_OF(size, 0)});
}

bool compression_may_begin(spate_string first)
{
    return first.size < COMPRESSION_MAGIC_BYTES && first_agreeing(first) != COMPRESSION_NONE;
}

const char *compression_name(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? "gzip" : compression == COMPRESSION_ZSTD ? "zstd" : "none";
}

const char *compression_suffix(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? ".gz" : compression == COMPRESSION_ZSTD ? ".zst" : "";
}

enum compression compression_of_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    for (enum compression kind = COMPRESSION_GZIP; dot && kind <= COMPRESSION_ZSTD; kind++) {
        if (strcasecmp(dot, compression_suffix(kind)) == 0)
            return kind;
    }
    return COMPRESSION_NONE;
}

/* Given the constants here, the libraries can fail only for want of memory. */
static void expect_success(bool succeeded)
{
    if (!succeeded)
        abort();
}

/* ---- Unpacking ---- */

struct unpacker {
    ZSTD_DCtx *zstd; /* or NULL for gzip */
    z_stream gzip;
    bool is_in_member;
};

struct unpacker *unpacker_new(enum compression compression)
{
    struct unpacker *unpacker = memory_new(1, sizeof *unpacker);
    if (compression == COMPRESSION_GZIP) {
        expect_success(inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK);
        return unpacker;
    }
    unpacker->zstd = ZSTD_createDCtx();
    expect_success(unpacker->zstd);
    ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (unpacker && !unpacker->zstd)
        inflateEnd(&unpacker->gzip);
    if (unpacker)
        ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}

static int step_gzip(struct unpacker *unpacker, ZSTD_inBuffer *in, ZSTD_outBuffer *out, struct error *error)
{
    z_stream *stream = &unpacker->gzip;
    const unsigned char *next = (const unsigned char *)in->src + in->pos;
    /* Tapes and some archivers pad a file with zeros, which gzip passes over too. */
    if (!unpacker->is_in_member && *next == 0) {
        in->pos++;
        return 0;
    }
    if (!unpacker->is_in_member && *next != magics[0].bytes[0])
        return error_set(error, ERROR_INVALID, "other bytes follow its gzip data");
    stream->next_in = next;
    stream->avail_in = (uInt)(in->size - in->pos);
    stream->next_out = (unsigned char *)out->dst + out->pos;
    stream->avail_out = (uInt)(out->size - out->pos);
    int result = inflate(stream, Z_NO_FLUSH);
    in->pos = in->size - stream->avail_in;
    out->pos = out->size - stream->avail_out;
    unpacker->is_in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return error_set(error, ERROR_INVALID, "its gzip data is damaged: %s",
                         stream->msg ? stream->msg : zError(result));
    return 0;
}

static int step_zstd(struct unpacker *unpacker, ZSTD_inBuffer *in, ZSTD_outBuffer *out, struct error *error)
{
    size_t result = ZSTD_decompressStream(unpacker->zstd, out, in);
    unpacker->is_in_member = result != 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return error_set(error, ERROR_INVALID,
                         "its zstd data needs more than the limit of %d MiB of memory; unpack it with "
                         "`zstd -d --long=31`",
                         1 << (MAX_ZSTD_WINDOW_LOG - 20));
    return ZSTD_isError(result)
               ? error_set(error, ERROR_INVALID, "its zstd data is damaged: %s", ZSTD_getErrorName(result))
               : 0;
}

int unpacker_run(struct unpacker *unpacker, spate_string *packed, struct buffer *unpacked, size_t most,
                 struct error *error)
{
    ZSTD_inBuffer in = {packed->data, packed->size, 0};
    ZSTD_outBuffer out = {buffer_reserve(unpacked, most), most, 0};
    int status = 0;
    /* A member may have output left from the last call. */
    for (bool has_more = unpacker->is_in_member; !status && out.pos < most && (has_more || in.pos < in.size);
         has_more = false)
        status = (unpacker->zstd ? step_zstd : step_gzip)(unpacker, &in, &out, error);
    unpacked->size += out.pos;
    packed->data += in.pos;
    packed->size -= in.pos;
    return status;
}

int unpacker_check_end(const struct unpacker *unpacker, struct error *error)
{
    return unpacker->is_in_member
               ? error_set(error, ERROR_INVALID, "it is cut short: its %s data ends in the middle",
                           unpacker->zstd ? "zstd" : "gzip")
               : 0;
}

/* ---- Packing ---- */

struct packer {
    ZSTD_CCtx *zstd; /* or NULL for gzip */
    z_stream gzip;
    struct buffer member;
};

struct packer *packer_new(enum compression compression)
{
    struct packer *packer = memory_new(1, sizeof *packer);
    if (compression == COMPRESSION_GZIP) {
        expect_success(deflateInit2(&packer->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                                    GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
        return packer;
    }
    packer->zstd = ZSTD_createCCtx();
    expect_success(packer->zstd);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    return packer;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    if (!packer->zstd)
        deflateEnd(&packer->gzip);
    ZSTD_freeCCtx(packer->zstd);
    buffer_fini(&packer->member);
    free(packer);
}

static size_t pack_gzip(z_stream *stream, spate_string bytes, char *member, size_t room)
{
    size_t size = 0, taken = 0;
    /* zlib counts in 32 bits. */
    for (int result = Z_OK; result != Z_STREAM_END;) {
        stream->next_in = (const unsigned char *)bytes.data + taken;
        stream->avail_in = (uInt)MIN_OF(bytes.size - taken, UINT32_MAX);
        stream->next_out = (unsigned char *)member + size;
        stream->avail_out = (uInt)MIN_OF(room - size, UINT32_MAX);
        result = deflate(stream, bytes.size - taken > UINT32_MAX ? Z_NO_FLUSH : Z_FINISH);
        expect_success(result == Z_OK || result == Z_STREAM_END);
        taken = stream->total_in;
        size = stream->total_out;
    }
    deflateReset(stream);
    return size;
}

spate_string packer_pack(struct packer *packer, spate_string bytes)
{
    if (!bytes.data)
        bytes.data = "";
    size_t room = packer->zstd ? ZSTD_compressBound(bytes.size) : deflateBound(&packer->gzip, bytes.size);
    char *member = buffer_reserve(&packer->member, room);
    if (!packer->zstd)
        return (spate_string){member, pack_gzip(&packer->gzip, bytes, member, room)};
    size_t size = ZSTD_compress2(packer->zstd, member, room, bytes.data, bytes.size);
    expect_success(!ZSTD_isError(size));
    return (spate_string){member, size};
}
