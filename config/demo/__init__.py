"""The demo that `stepwell up --demo` loads: example workflows, a bank for them to call, logins and past runs."""
