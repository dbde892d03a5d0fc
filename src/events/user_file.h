/* Reads the definitions of users' events. docs/user-events.md describes the formats. */
#pragma once

/* These two take LOCK_CATALOG. A bad line gives PAPI_EINVAL, and the other lines still load.
 * A file's bad lines are each reported on stderr. */
int user_events_load_file(const char *path);
int user_events_load_text(const char *text, const char *origin);

/* For these, the caller holds LOCK_CATALOG. */

/* Loads $PAPI_USER_EVENTS_FILE, once between shutdowns. */
void user_events_ready(void);
void user_events_forget_environment(void);
