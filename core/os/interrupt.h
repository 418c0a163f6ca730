/* The signals that ask a run to save and stop: Ctrl-C, SIGTERM, SIGHUP (unless under nohup), SIGXCPU, and
 * SIGUSR1 and SIGUSR2, which MPI launchers and batch systems pass on to a job. */
#pragma once

/* From now on the first such signal is only noted. Ctrl-C again, a second or more later, ends the process. */
void interrupt_catch(void);

/* The signal that came, or 0. */
int interrupt_signal(void);

/* Records a signal that came to another rank, as if it had come to this one. */
void interrupt_relay(int number);
