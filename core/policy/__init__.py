"""The rules. Pure: a job, an event and the time go in; a decision comes out, or a Refusal is raised."""
