/* Messages of a running process, a line at a time on standard error. A runner's end up in its topology's log.
 */
#ifndef ENGINE_BASE_LOG_H
#define ENGINE_BASE_LOG_H

#include "engine/base/common.h"

/* Safe from any thread. Control characters are escaped, so users' text cannot forge a line or drive a
 * terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

/* The same for a line that may quote protected rows. It never gets the mark. */
void log_private_line(const char *format, ...) PRINTF_LIKE(1);

/* For a terminal: shows the text, such as a progress bar, until the next line takes its place. NULL erases
 * it.
 */
void log_show_passing_line(const char *text);

/* For a runner whose worker passes on only the lines that begin with `mark`, before it has other threads that
 * write. From then on log_line adds the mark, and whatever is printed to standard output joins standard
 * error. Returns 0, or -1 with errno set. */
int log_mark_open_lines(const char *mark) MUST_CHECK;

/* Where rows for "-" go: the standard output that the process began with. */
int log_rows_descriptor(void);

#endif
