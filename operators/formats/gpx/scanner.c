#include "operators/formats/gpx/scanner.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    FEED_BYTES = 64 << 10
};

uint64_t gpx_scanner_line(const struct gpx_scanner *scanner)
{
    XML_Parser parser = scanner->xml.parser;
    return scanner->blank_lines + (parser ? expat.XML_GetCurrentLineNumber(parser) : 1);
}

void gpx_scanner_fini(struct gpx_scanner *scanner)
{
    xml_close(&scanner->xml);
    outline_fini(&scanner->outline);
}

/* ---- expat's handlers ---- */

/* Moves `offset` past what is being handled, and returns where that begins. */
static uint64_t pass_event(struct gpx_scanner *scanner)
{
    uint64_t start = scanner->blank_bytes + (uint64_t)expat.XML_GetCurrentByteIndex(scanner->xml.parser);
    scanner->offset = start + (uint64_t)expat.XML_GetCurrentByteCount(scanner->xml.parser);
    return start;
}

static void stop_with(struct gpx_scanner *scanner, enum scan_result found)
{
    scanner->found = found;
    expat.XML_StopParser(scanner->xml.parser, found != SCAN_FAILED);
}

static void on_open(void *context, const char *name, const char **attributes)
{
    struct gpx_scanner *scanner = context;
    uint64_t start = pass_event(scanner);
    enum outline_event event = outline_open(&scanner->outline, name, attributes);
    if (event == OUTLINE_POINT_BEGINS) {
        scanner->point_offset = start;
        scanner->outline.point.line = gpx_scanner_line(scanner);
    } else if (event == OUTLINE_NOT_GPX) {
        error_format(&scanner->refusal, ERROR_INVALID,
                     "line %" PRIu64 ": it is not GPX, since it begins with <%.60s> and not <gpx>",
                     gpx_scanner_line(scanner), name);
        stop_with(scanner, SCAN_FAILED);
    }
}

static void on_close(void *context, const char *name)
{
    (void)name;
    struct gpx_scanner *scanner = context;
    if (scanner->found == SCAN_FAILED) /* an empty element is closed even after a stop */
        return;
    pass_event(scanner);
    enum outline_event event = outline_close(&scanner->outline);
    if (event == OUTLINE_DOCUMENT_ENDS)
        scanner->closing_line = gpx_scanner_line(scanner);
    if (event != OUTLINE_NOTHING)
        stop_with(scanner, event == OUTLINE_POINT_ENDS ? SCAN_POINT : SCAN_DOCUMENT);
}

static void on_text(void *context, const char *text, int size)
{
    struct gpx_scanner *scanner = context;
    pass_event(scanner);
    outline_add_text(&scanner->outline, spate_bytes(text, (size_t)size));
}

static void on_other(void *context, const char *text, int size)
{
    (void)text, (void)size;
    pass_event(context);
}

/* Only a DTD can declare entities, so without one nothing expands and nothing is fetched. */
static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id,
                       int has_declarations)
{
    (void)public_id;
    struct gpx_scanner *scanner = context;
    if (!system_id && !has_declarations)
        return;
    error_format(&scanner->refusal, ERROR_INVALID,
                 "line %" PRIu64 ": <!DOCTYPE %.60s> has a DTD, which GPX does not use; it is not read",
                 gpx_scanner_line(scanner), name);
    stop_with(scanner, SCAN_FAILED);
}

/* ---- Feeding it ---- */

static int open_parser(struct gpx_scanner *scanner, struct error *error)
{
    if (xml_open(&scanner->xml, error))
        return ERROR_FAILED;
    XML_Parser parser = scanner->xml.parser;
    expat.XML_SetUserData(parser, scanner);
    expat.XML_SetElementHandler(parser, on_open, on_close);
    expat.XML_SetCharacterDataHandler(parser, on_text);
    expat.XML_SetDefaultHandler(parser, on_other);
    expat.XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    return 0;
}

/* XML allows nothing before its declaration, but templates and editors leave white space there. Returns the
 * rest of the input. */
static spate_string pass_blank_start(struct gpx_scanner *scanner, spate_string input)
{
    for (; input.size && isspace((unsigned char)*input.data); input.data++, input.size--) {
        scanner->blank_lines += *input.data == '\n';
        scanner->blank_bytes++;
    }
    scanner->offset = scanner->fed_offset = scanner->blank_bytes;
    return input;
}

/* Given half a tag, expat may wait for much more than its other half, which would hold back the last points
 * of a file that is followed. */
static spate_string without_half_tag(spate_string bytes)
{
    const char *tag = memrchr(bytes.data, '<', bytes.size);
    if (tag && !memchr(tag, '>', (size_t)(bytes.data + bytes.size - tag)))
        bytes.size = (size_t)(tag - bytes.data);
    return bytes;
}

/* Goes on until a handler stops it or the bytes run out. `unfed` starts at `fed_offset`. */
static enum XML_Status parse(struct gpx_scanner *scanner, spate_string unfed, bool is_last)
{
    enum XML_Status status = scanner->is_suspended ? xml_resume(&scanner->xml) : XML_STATUS_OK;
    while (status == XML_STATUS_OK && !scanner->has_fed_last) {
        spate_string piece = spate_bytes(unfed.data, MIN_OF(unfed.size, FEED_BYTES));
        if (!is_last && piece.size < FEED_BYTES)
            piece = without_half_tag(piece);
        if (!is_last && piece.size == 0)
            break;
        unfed = spate_bytes(unfed.data + piece.size, unfed.size - piece.size);
        scanner->fed_offset += piece.size;
        scanner->has_fed_last = is_last && unfed.size == 0;
        status = xml_parse(&scanner->xml, piece, scanner->has_fed_last);
    }
    scanner->is_suspended = status == XML_STATUS_SUSPENDED;
    return status;
}

/* The input, which starts at `input_offset`, may be gone by the time that the point turns out to be bad. */
static void keep_raw(struct gpx_scanner *scanner, spate_string input, uint64_t input_offset)
{
    struct buffer *raw = &scanner->outline.point.raw;
    uint64_t start = MAX_OF(scanner->point_offset, input_offset);
    buffer_append(raw, input.data + (start - input_offset),
                  MIN_OF(scanner->offset - start, GPX_MAX_TEXT_BYTES - raw->size));
}

static enum scan_result fail(const struct gpx_scanner *scanner, struct error *error)
{
    if (scanner->found == SCAN_FAILED)
        error_format(error, ERROR_INVALID, "%s", scanner->refusal.message);
    else if (scanner->closing_line) /* expat's word for this depends on how the input was cut */
        error_format(error, ERROR_INVALID,
                     "line %" PRIu64
                     ": broken XML: more follows </gpx>; keep each document in a file of its own",
                     scanner->closing_line);
    else
        error_format(error, ERROR_INVALID, "line %" PRIu64 ": broken XML: %s", gpx_scanner_line(scanner),
                     xml_problem(&scanner->xml));
    return SCAN_FAILED;
}

static enum scan_result end_blank_file(struct gpx_scanner *scanner)
{
    bool is_told = scanner->has_fed_last;
    scanner->has_fed_last = true;
    return is_told ? SCAN_END : SCAN_DOCUMENT;
}

enum scan_result gpx_scan(struct gpx_scanner *scanner, spate_string input, bool is_last, struct error *error)
{
    if (!scanner->xml.parser) {
        input = pass_blank_start(scanner, input);
        if (input.size == 0)
            return is_last ? end_blank_file(scanner) : SCAN_HUNGRY;
        if (*input.data != '<') {
            error_format(error, ERROR_INVALID,
                         "line %" PRIu64 ": it is not GPX, since it does not begin with <",
                         gpx_scanner_line(scanner));
            return SCAN_FAILED;
        }
        if (open_parser(scanner, error))
            return SCAN_FAILED;
    }
    uint64_t input_offset = scanner->offset;
    size_t fed = scanner->fed_offset - input_offset;
    assert(fed <= input.size);
    scanner->found = SCAN_HUNGRY;
    enum XML_Status status = parse(scanner, spate_bytes(input.data + fed, input.size - fed), is_last);
    if (status == XML_STATUS_ERROR)
        return fail(scanner, error);
    if (scanner->found == SCAN_POINT || scanner->outline.point_depth)
        keep_raw(scanner, input, input_offset);
    return scanner->found == SCAN_HUNGRY && scanner->has_fed_last ? SCAN_END : scanner->found;
}
