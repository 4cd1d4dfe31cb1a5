"""What the tests of files share."""

RUN = "run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4 --eps 1e-5"
