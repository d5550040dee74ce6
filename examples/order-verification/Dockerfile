FROM public.ecr.aws/lambda/python:3.13

COPY lambda_code/ ${LAMBDA_TASK_ROOT}/
RUN pip install --no-cache-dir --requirement requirements.txt

CMD ["order_verification.handler"]
