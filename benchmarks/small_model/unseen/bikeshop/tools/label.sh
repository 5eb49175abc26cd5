#!/bin/sh
echo "Label for job ${1:?which job?}"
