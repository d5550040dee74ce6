def handler(event, context):
    return {"statusCode": 200, "body": f"Took order {event['order']}"}
